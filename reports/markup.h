// Keeps users' text as text in XML and HTML.
#pragma once

#include <string>

namespace fusecheck {

// For an element or a quoted attribute. Characters that XML cannot hold become U+FFFD.
std::string escaped(const std::string& text);

}  // namespace fusecheck
