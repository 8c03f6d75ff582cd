"""spark-submit jobs/prepare.py, with the flags of `featsel prepare`."""

from featsel.cli.main import run

if __name__ == "__main__":
    run("prepare")
