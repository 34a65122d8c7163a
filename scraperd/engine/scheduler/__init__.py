"""The scheduler decides which URL is fetched next. It keeps a bounded part of the pending URLs in memory."""
