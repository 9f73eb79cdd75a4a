import CPinion

package enum Processors {
  /// How many threads of this process can be busy at once: the processors it may run on, or its
  /// control group's quota, rounded up, if that is less.
  package static var usable: Int {
    let processors = Int(pinion_usable_processors())
    return min(processors, ControlGroup().processorQuota ?? processors)
  }
}
