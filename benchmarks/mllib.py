"""MLlib's ALS as a command: Parquet in, a saved model out. FILE OUT RANK SWEEPS BLOCKS"""

import sys

from pyspark.ml.recommendation import ALS
from pyspark.sql import SparkSession


def main() -> None:
    file, out, (rank, sweeps, blocks) = sys.argv[1], sys.argv[2], map(int, sys.argv[3:])
    options = {
        "spark.master": "local[2]",
        "spark.driver.memory": "8g",
        "spark.driver.host": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.serializer": "org.apache.spark.serializer.KryoSerializer",
        "spark.sql.shuffle.partitions": "2",
    }
    with SparkSession.builder.config(map=options).getOrCreate() as spark:
        netlib = spark._jvm.dev.ludovic.netlib
        for library in netlib.blas.BLAS, netlib.lapack.LAPACK:
            if "JNI" not in library.getInstance().getClass().getName():
                sys.exit("MLlib finds no native BLAS: install OpenBLAS")
        als = ALS(rank=rank, maxIter=sweeps, regParam=0.06, seed=0).setNumBlocks(blocks)
        als.fit(spark.read.parquet(file)).save(out)


if __name__ == "__main__":
    main()
