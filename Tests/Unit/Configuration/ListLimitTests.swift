import Configuration
import Primitives
import Settings
import Testing

@Suite struct ListLimitTests {
  private func refusal(of text: String) -> String {
    #expect(throws: Failure.self) { try loadSettings(text) }?.message ?? ""
  }

  private func repeated(_ item: String, _ count: Int) -> String {
    repeatElement(item, count: count).joined(separator: ",")
  }

  @Test func everyListInTheSchemaHasALimit() {
    func limits(in schema: JSON) -> [Int?] {
      let own = schema["items"] == .null ? [] : [schema["maxItems"].integer]
      return own + (schema.members?.map(\.value) ?? schema.array ?? []).flatMap(limits)
    }
    let found = limits(in: Settings.schema)
    #expect(found.count > 20 && !found.contains(nil))
  }

  @Test(arguments: ["[%]", "'%'"])
  func aLimitHoldsHoweverTheItemsAreSeparated(form: String) throws {
    func text(_ count: Int) -> String {
      "\nadmin:\n  hosts: " + form.fields("%").joined(separator: repeated("a.test", count))
    }
    #expect(try loadSettings(text(ListLimits.details)).admin.hosts.count == ListLimits.details)
    #expect(
      refusal(of: text(ListLimits.details + 1))
        == "/etc/p/a.yaml:3: admin.hosts: there are more than 1024. Give fewer.")
  }

  @Test func aSchedulesPeriodsAreCountedForEachDay() {
    let text = "groups: {name: a, clients: 10.0.0.1, schedule: '\(repeated("1:00-2:00", 147))'}"
    #expect(refusal(of: text).contains("more than 1024 periods"))
  }

  @Test func allListsTogetherHaveALimit() throws {
    var settings = try loadSettings("records: a.lan A 10.0.0.1")
    settings.records = Array(repeating: settings.records[0], count: ListLimits.names)
    try settings.validate()
    settings.groups = [GroupSettings(rules: Array(repeating: "a.test", count: 50_000))]
    let error = #expect(throws: InvalidSetting.self) { try settings.validate() }
    #expect(error?.keys == [["records"]] && error?.message.contains("limit is 250000") == true)
  }

  @Test func tagDirectivesHaveALimit() {
    let text = (0...1000).map { "%TAG !t\($0)! x\n" }.joined() + "---\nthreads: 1"
    #expect(refusal(of: text).contains("%TAG"))
  }
}
