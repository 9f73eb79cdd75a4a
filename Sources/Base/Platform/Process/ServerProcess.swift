import CPinion
import Glibc

/// Settings of the whole process, for one that runs for months.
package enum ServerProcess {
  /// Call it before other threads start.
  package static func prepare() {
    var files = rlimit()
    if getrlimit(__rlimit_resource_t(RLIMIT_NOFILE.rawValue), &files) == 0 {
      files.rlim_cur = max(files.rlim_cur, min(files.rlim_max, 65536))
      setrlimit(__rlimit_resource_t(RLIMIT_NOFILE.rawValue), &files)
    }
    // Left alone, glibc raises this threshold as large blocks are freed, and then keeps them.
    mallopt(M_MMAP_THRESHOLD, 128 << 10)
  }

  /// Gives freed memory back to the system, after work that needed much of it.
  package static func trimMemory() { malloc_trim(0) }

  /// Lets go of the pages of code that starting has touched. Most are never needed again: the loader's
  /// tables, and the libraries that libcurl brings for other protocols. The rest come back from the
  /// page cache when they are next used.
  package static func releaseCodePages() { pinion_release_code_pages() }

  /// Skips exit handlers: OpenSSL's would free what other threads still use.
  package static func end(status: Int32) -> Never {
    Log.drain()
    _exit(status)
  }
}
