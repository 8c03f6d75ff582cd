"""spark-submit jobs/retrieve.py, with the flags of `featsel retrieve`."""

from featsel.cli.main import run

if __name__ == "__main__":
    run("retrieve")
