extension Settings {
  /// Undoes the changes that need a restart, and names their keys. The process may have given up the
  /// right to bind ports.
  package mutating func keepFixedSettings(of old: Settings) -> [String] {
    var keys: [String] = []
    func keep<Value: Equatable>(_ key: String, _ path: WritableKeyPath<Settings, Value>) {
      if self[keyPath: path] != old[keyPath: path] { keys.append(key) }
      self[keyPath: path] = old[keyPath: path]
    }
    keep("listen", \.listen)
    keep("threads", \.threads)
    keep("state_dir", \.stateFolder)
    keep("user", \.user)
    keep("admin.listen", \.admin.listen)
    if listenAddresses != old.listenAddresses {
      keep("encrypted", \.encrypted)
    }
    return keys
  }
}
