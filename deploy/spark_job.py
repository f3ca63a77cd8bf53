"""The foldin command as a file: spark-submit [OPTIONS] spark_job.py retrain --engine spark"""

from foldin_cli.main import main

main()
