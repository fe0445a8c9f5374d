"""What is made of a finished run: its verdict, tables, HTML report, picture and movie."""
