import CPinion
import Glibc
import Primitives

package typealias UserID = UInt32

/// A user for a process started as root to become.
package struct Account {
  private let name: String
  package let user: UserID
  private let group: gid_t

  package init(named name: String) throws(Failure) {
    guard let entry = (getpwnam(name) ?? uid_t(name).flatMap(getpwuid))?.pointee else {
      throw .usage("there is no user \(name.quoted). Create it, or change the \"user\" setting.")
    }
    self.name = String(cString: entry.pw_name)
    user = entry.pw_uid
    group = entry.pw_gid
  }

  package var isCurrent: Bool { geteuid() == user }

  /// Makes a folder for this user, unless it is there already.
  package func provide(folder: String) {
    guard Files.status(of: folder) == nil, (try? Files.makeFolder(folder)) != nil else { return }
    lchown(folder, user, group)
  }

  /// For good, and in every thread. `keepingPorts` keeps one right of root's: to bind a port below 1024.
  package func become(keepingPorts: Bool = false) throws(Failure) {
    guard initgroups(name, group) == 0, setgid(group) == 0,
      (keepingPorts ? pinion_set_user_keeping_ports(user) : setuid(user)) == 0
    else {
      throw Failure(
        "cannot become the user \(name.quoted): \(SystemError.last). "
          + "Start pinion as root, or remove the \"user\" setting.")
    }
  }
}

/// The user and group that a file belongs to.
package struct Owner: Hashable, Sendable {
  package let user: UserID
  let group: gid_t

  package var isRoot: Bool { user == 0 }

  /// Makes this process that user, for good and in no other group.
  package func become() throws(SystemError) {
    try systemCall { setgroups(0, nil) }
    try systemCall { setgid(group) }
    try systemCall { setuid(user) }
  }
}
