"""Images: reading them, four ways to segment them, and the masks and measurements that result."""
