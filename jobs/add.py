"""spark-submit jobs/add.py, with the flags of `featsel add`."""

from featsel.cli.main import run

if __name__ == "__main__":
    run("add")
