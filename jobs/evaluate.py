"""spark-submit jobs/evaluate.py, with the flags of `featsel evaluate`."""

from featsel.cli.main import run

if __name__ == "__main__":
    run("evaluate")
