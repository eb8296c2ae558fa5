"""Reads exports of System Center Orchestrator (SCOrch). Only `bundling` knows the rest of an import."""
