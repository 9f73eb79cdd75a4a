import DNSWire
import Primitives

extension Argument {
  static var recordType: Argument {
    let common = ["A", "AAAA", "CNAME", "HTTPS", "MX", "NS", "PTR", "SOA", "SRV", "TXT"]
    return Argument(
      "TYPE", "The record type (default: A)", count: .optional, completion: .words(common))
  }
}

extension Invocation {
  /// The question in `NAME` and `TYPE`. An address stands for its reverse name.
  func question(readingName parse: (String) -> Name?) throws(Failure) -> Question {
    let type = try value("TYPE", as: "a record type, such as A, MX or TYPE65") { RecordType($0) }
    if let address = IPAddress(ignoringZone: try required("NAME")) {
      return Question(Name(reverseOf: address), type ?? .ptr)
    }
    let name = try required("NAME", as: "a domain name, such as example.com", parse)
    return Question(name, type ?? .a)
  }
}
