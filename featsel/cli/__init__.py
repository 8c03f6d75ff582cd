"""The command line: the only place that makes a SparkSession or prints."""
