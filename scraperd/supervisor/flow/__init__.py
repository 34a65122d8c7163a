"""What passes between the store and the engines: plans and URLs out, outcomes back."""
