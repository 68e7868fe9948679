"""Pictures of pipelines, machines and agents."""
