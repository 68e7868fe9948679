"""Stored runs, read back step by step."""

from railgraph.runs.addresses import addresses_of
from railgraph.runs.database import Database
from railgraph.runs.history import read_content, read_history


class Recorded:
    def __init__(self, db, run_id):
        self.db, self.id = Database(db), run_id
        self.history = read_history(self.db, run_id)
        self.steps = addresses_of(self.history)

    def __getitem__(self, address):
        return self.steps[address]

    def content(self, address):
        return read_content(self.db, self.id, self.steps[address])

    @property
    def statuses(self):
        return {address: step.status for address, step in self.steps.items()}
