"""Loading from object storage, against LitData, Mosaic Streaming and WebDataset."""
