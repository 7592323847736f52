"""The sheet that shows how a table was read, before it is used."""
