"""spark-submit jobs/remove.py, with the flags of `featsel remove`."""

from featsel.cli.main import run

if __name__ == "__main__":
    run("remove")
