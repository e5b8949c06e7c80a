// The account of a search, in words and as JSON.
#pragma once

#include "harness/common/json.h"
#include "harness/findings/account.h"

namespace fusecheck {

// A label and a text for each line. None if no case was judged.
std::vector<Detail> describe_account(const Account& account);

Json account_json(const Account& account);
Account read_account(const JsonReader& json);

}  // namespace fusecheck
