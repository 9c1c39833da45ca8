#include <rehearse/rehearse.h>

#include <iostream>

namespace {

bool errors_cross_the_library() try {
  rehearse::Scenario::from_text("version: 0");
  return false;
} catch (const rehearse::InputError&) {
  return true;
}

}  // namespace

int main(int, char** words) {
  return rehearse::with_ranks([&] {
    const auto scenario = rehearse::Scenario::from_file(words[1]);
    if (!errors_cross_the_library() || check(scenario) != rehearse::Verdict::proved) return 1;
    std::cout << run(scenario);
    return 0;
  });
}
