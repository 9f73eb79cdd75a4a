/// The one place that holds the version: the packaging and the metrics read it from here.
public let pinionVersion = "0.2.0"
public let pinionReleaseDate = "2026-12-31"
