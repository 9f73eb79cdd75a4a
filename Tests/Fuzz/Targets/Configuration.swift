import Configuration
import Primitives
import Settings

/// The input is a configuration file. It is either refused with its file and line, in text that is
/// safe to print, or gives settings that `check` prints in a form which reads back unchanged.
func checkConfiguration(_ input: [UInt8]) throws -> Bool {
  let source = SettingsSource(path: "/etc/p/a.yaml", environment: [:])
  let settings: Settings
  do { settings = try source.load(document: input, checkingFiles: false) } catch {
    let place = error.message.utf8.split(separator: UInt8(ascii: ":"), maxSplits: 2)
      .map { String(decoding: $0, as: UTF8.self) }
    try require(
      error.kind == .usage && place.count == 3 && place[0] == source.path
        && Int(place[1]) ?? 0 > 0, "an error starts with FILE:LINE: \(error)")
    try require(
      !error.message.utf8.contains { ($0 < 0x20 && $0 != 0x0A) || $0 == 0x7F },
      "an error holds no control characters: \(error.message.debugDescription)")
    return false
  }
  for text in [settings.yaml, settings.json.text] {
    let again = Result { try source.load(document: Array(text.utf8), checkingFiles: false) }
    try require((try? again.get()) == settings, "this reads back:\n\(text)\nnot as \(again)")
  }
  return true
}
