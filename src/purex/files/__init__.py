"""Reading and writing what users keep on disk: problems, tables of rewards, and tickets."""
