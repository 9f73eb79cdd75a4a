/// Why bytes are not the DNS message they should be.
public enum WireError: Error, Equatable {
  case cutOff(at: Int)
  case nameTooLong(at: Int)
  case unknownLabelType(at: Int)
  case badPointer(at: Int)
  case questionCount(Int)
  case badRecordData(RecordType)
  case badOPT(at: Int)
  case trailingBytes(Int)
  case notAResponse
  case anotherQuestion
}
