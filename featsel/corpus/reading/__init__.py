"""Tables and folders of files, as people really save them."""
