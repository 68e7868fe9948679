"""The run database: what is stored of a run, and who may write to it."""
