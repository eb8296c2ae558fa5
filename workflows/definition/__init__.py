"""What a workflow definition means. Nothing here imports Django or touches the outside."""
