from featsel.cli.main import run

run()
