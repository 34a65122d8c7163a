"""What the commands draw: styled lines, tables, progress, and the words for tasks and hosts."""
