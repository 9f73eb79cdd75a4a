// The query pipeline.
