"""spark-submit jobs/fit.py, with the flags of `featsel fit`."""

from featsel.cli.main import run

if __name__ == "__main__":
    run("fit")
