"""Manifests as other tools write them. Each becomes a sheet, whose columns get their roles as any table's do."""
