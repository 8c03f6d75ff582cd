"""spark-submit jobs/rules.py, with the flags of `featsel rules`."""

from featsel.cli.main import run

if __name__ == "__main__":
    run("rules")
