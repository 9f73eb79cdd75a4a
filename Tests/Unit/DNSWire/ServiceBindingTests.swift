import DNSWire
import Primitives
import Testing

@Suite struct ServiceBindingTests {
  @Test(arguments: [
    ("0 a.test", "00000161047465737400", "0 a.test."),
    (
      "1 . port=53 ALPN=\"h2,h3\"", "00010000010006026832026833000300020035",
      "1 . alpn=h2,h3 port=53"
    ),
    (
      "1 . mandatory=ipv4hint,alpn ipv4hint=192.0.2.1 alpn=h3 no-default-alpn",
      "0001000000000400010004000100030268330002000000040004c0000201",
      "1 . mandatory=alpn,ipv4hint alpn=h3 no-default-alpn ipv4hint=192.0.2.1"
    ),
    (
      "1 . ipv6hint=::1 echconfig=AQI=",
      "0001000005000201020006001000000000000000000000000000000001",
      "1 . ech=AQI= ipv6hint=::1"
    ),
    (#"1 . key667="a \210""#, "000100029b00036120d2", #"1 . key667=a\032\210"#),
  ])
  func textAndDataAgree(text: String, wire: String, usual: String) throws {
    let record = try RecordData(type: .https, text: text)
    #expect(record.bytes.hexadecimal == wire && record.description == usual)
    #expect(try RecordData(type: .https, text: usual) == record)
  }

  @Test(arguments: [
    "1", "x .", "1 . alpn", "1 . port=1 port=2", "1 . port=65536", "1 . ipv4hint=::1",
    "1 . colour=red", "1 . no-default-alpn=1", "1 . alpn=\"h2",
  ])
  func badTextIsRefused(text: String) {
    #expect(throws: Failure.self) { try RecordData(type: .svcb, text: text) }
  }

  @Test func damagedDataIsShownInTheGenericForm() {
    let record = RecordData(type: .svcb, bytes: [0, 1, 0, 0, 3, 0, 1, 9])
    #expect(record.description == "\\# 8 0001000003000109")
  }
}
