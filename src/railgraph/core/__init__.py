"""What every layer shares: errors, diagnostics, events, types, settings and scheduling."""
