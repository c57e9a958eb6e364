"""The pull-request gate: nothing that the base branch locked is lost without a waiver."""
