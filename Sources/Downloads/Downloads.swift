// Fetches a URL through libcurl.
