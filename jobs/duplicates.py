"""spark-submit jobs/duplicates.py, with the flags of `featsel duplicates`."""

from featsel.cli.main import run

if __name__ == "__main__":
    run("duplicates")
