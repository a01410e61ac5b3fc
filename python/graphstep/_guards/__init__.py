"""Recording which Python values a call reads, what they decide, and whether they have changed since."""
