"""spark-submit jobs/rank.py, with the flags of `featsel rank`."""

from featsel.cli.main import run

if __name__ == "__main__":
    run("rank")
