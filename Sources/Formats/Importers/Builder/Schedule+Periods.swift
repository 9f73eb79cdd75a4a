import Primitives
import Settings

extension Schedule {
  static let days = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"]
  static let wholeDay = 0..<24 * 60

  /// From each day's periods, in minutes since midnight. Fails if there are none.
  init?(periods: (_ day: String) -> [Range<Int>]) {
    func clock(_ minute: Int) -> String {
      "\((minute / 60).padded(to: 2)):\((minute % 60).padded(to: 2))"
    }
    var runs: [(first: String, last: String, periods: [Range<Int>])] = []
    for day in Self.days {
      let today = periods(day).filter { !$0.isEmpty }
      if runs.last?.periods == today {
        runs[runs.count - 1].last = day
      } else {
        runs.append((day, day, today))
      }
    }
    let entries = runs.filter { !$0.periods.isEmpty }.map { run in
      let days = run.first == run.last ? run.first : "\(run.first)-\(run.last)"
      let times = run.periods.filter { $0 != Self.wholeDay }.map {
        " \(clock($0.lowerBound))-\(clock($0.upperBound))"
      }
      return days + (run.periods.contains(Self.wholeDay) ? "" : times.joined())
    }
    try? self.init(parsing: entries)
  }
}
