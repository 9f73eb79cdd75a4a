extension NetworkState {
  /// For a command, which has no loop to watch from. Empty if the kernel will not say.
  package static var current: NetworkState { (try? NetworkState(reading: ())) ?? NetworkState() }
}
