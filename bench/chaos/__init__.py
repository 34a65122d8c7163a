"""`make chaos`: a long list through random kills and freezes."""
