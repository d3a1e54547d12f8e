#include "gst/elements/objects/zones/absentees.hpp"

namespace cudatensor::gst {

Absentees::Absentees(const ZoneFile& file) {
  for (const auto* entries : {&file.zones, &file.lines}) {
    for (const ZoneEntry& entry : *entries) {
      if (entry.source) sources_.push_back(entry);
      for (std::string& label : entry.classes.labels())
        classes_.emplace_back(entry.name, std::move(label));
    }
  }
}

void Absentees::note(const Objects& objects) {
  if (!since_) since_ = std::chrono::steady_clock::now();
  for (const Slot& frame : objects.frames)
    std::erase_if(sources_, [&](const ZoneEntry& entry) { return entry.is_for(frame); });
  std::erase_if(classes_, [&](const auto& item) {
    return objects.labels && std::ranges::count(*objects.labels, item.second) > 0;
  });
}

bool Absentees::is_overdue() const {
  constexpr std::chrono::seconds kPatience(10);
  return since_ && std::chrono::steady_clock::now() - *since_ > kPatience;
}

std::vector<std::string> Absentees::give_up() {
  std::vector<std::string> warnings;
  for (const ZoneEntry& entry : std::exchange(sources_, {})) {
    warnings.emplace_back(concat('"', *entry.name, "\" is for the source \"", *entry.source,
                                 "\", which has not appeared"));
  }
  for (const auto& [name, label] : std::exchange(classes_, {})) {
    warnings.emplace_back(concat('"', *name, "\" is for the class \"", label,
                                 "\", which is not among the objects' labels"));
  }
  return warnings;
}

}  // namespace cudatensor::gst
