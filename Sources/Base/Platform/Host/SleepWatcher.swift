import CPinion
import Glibc
import Primitives

/// Notices that the machine has resumed from suspend, without waking to look.
///
/// The kernel cancels a timer on the wall clock when that clock jumps, as it does on resume.
package final class SleepWatcher {
  private let loop: EventLoop
  private let timer: Descriptor
  private var timeAsleep = Clock.timeAsleep

  /// `onJump` gets the time spent asleep, or nil if the clock was merely set.
  package init(on loop: EventLoop, onJump: @escaping (Interval?) -> Void) throws(Failure) {
    self.loop = loop
    timer = Descriptor(
      try systemCall(to: "watch the clock") {
        timerfd_create(CLOCK_REALTIME, Int32(TFD_CLOEXEC | TFD_NONBLOCK))
      })
    arm()
    try loop.watch(timer.number, for: .readable) { [unowned self] _ in
      timer.discardInput()
      arm()
      let slept = Clock.timeAsleep - timeAsleep
      timeAsleep += slept
      onJump(slept > .milliseconds(100) ? slept : nil)
    }
  }

  deinit { loop.unwatch(timer.number) }

  private func arm() {
    var never = itimerspec(it_interval: timespec(), it_value: timespec(tv_sec: .max, tv_nsec: 0))
    timerfd_settime(timer.number, Int32(TFD_TIMER_ABSTIME | TFD_TIMER_CANCEL_ON_SET), &never, nil)
  }
}
