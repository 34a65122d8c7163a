"""Which URL is next: the tasks that work, their lanes and their threads."""
