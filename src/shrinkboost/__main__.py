from shrinkboost.cli.main import main

main(prog_name="shrinkboost")
