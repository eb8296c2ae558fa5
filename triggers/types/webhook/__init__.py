"""The trigger that other systems call: who may call it, and what a call hands to its run."""
