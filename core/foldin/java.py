"""Finding the Java that Kafka and Spark run on."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from foldin.errors import FoldinError


def java_home() -> Path:
    """The first Java 17 or later in JAVA_HOME, this Python environment, or PATH."""
    homes = [home for home in (os.environ.get("JAVA_HOME"), sys.prefix) if home]
    for java in (
        *(shutil.which(Path(home, "bin", "java")) for home in homes),
        shutil.which("java"),
    ):
        if java:
            command = [java, "-XshowSettings:properties", "-version"]
            shown = subprocess.run(command, capture_output=True, text=True).stderr
            properties = dict(re.findall(r"^ +(\S+) = (.*)$", shown, re.MULTILINE))
            if float(properties.get("java.specification.version", 0)) >= 17:
                return Path(properties["java.home"])
    raise FoldinError("this needs Java 17 or later: install OpenJDK 17, or set JAVA_HOME")
