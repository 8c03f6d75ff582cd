"""All that needs PySpark."""
