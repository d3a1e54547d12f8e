// An object's settings while it lives. They are checked by one function, both at the start and when
// they are set later.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <set>

#include "gst/core/controls.hpp"
#include "gst/core/warnings.hpp"
#include "gst/elements/base/properties.hpp"

namespace cudatensor::gst {

/// What an element does with its settings, whatever their type.
class Configuration : public Settable {
 public:
  static Configuration& of(gpointer object) {
    return static_cast<Configuration&>(*Settable::of(object));
  }

  /// Throws if the settings are wrong, and warns of doubtful ones. Until end_run(), a wrong value
  /// is refused when it is set. Before that it is kept, so that a start fails with an error.
  virtual void begin_run() = 0;
  virtual void end_run() = 0;

  /// Some values prove wrong only beside a buffer, as a crop outside the frame does. So a change in
  /// a run is on trial: this is a number for it, or 0 if there is none.
  uint64_t trial() const { return trial_.load(std::memory_order_relaxed); }
  virtual void pass(uint64_t trial) = 0;

  /// Goes back to the settings that last passed, with a warning. False if nothing is on trial.
  virtual bool fail_trial(const char* cause) = 0;

 protected:
  std::atomic<uint64_t> trial_ = 0;
};

/// Settings may have these members:
/// - `check()` throws, naming the property, if one is wrong.
/// - `doubts()` lists legal values that are almost surely mistakes.
/// - `preset_defaults()` supplies whatever the user has not set, in whichever order they come.
template <class S>
class Configured : public Configuration {
 public:
  using Settings = S;

  /// Once, with the element or pad whose properties these are.
  void belong_to(GstObject* owner) { offer_on(owner_ = owner); }

  /// A snapshot, which is replaced, and never changed, when a property is set.
  std::shared_ptr<const Settings> settings() const {
    const std::lock_guard lock(mutex_);
    return effective_;
  }

  void get_property(guint id, GValue* value) const { table()[id - 1].get(*settings(), value); }

  /// A wrong value is held back until end_of_call(), as a later one may put it right.
  void set_property(guint id, const GValue* value) {
    const Assignment assignment{table()[id - 1].spec, value};
    Lock lock(changing_);
    const Given next = (refused_ ? refused_->given : given_).with({&assignment, 1});
    refused_.reset();
    if (std::string cause = is_running_ ? fault_in(next) : ""; !cause.empty()) {
      refused_ = {next, std::move(cause)};
      return;
    }
    commit(next, lock);
  }

  /// After each call of g_object_set().
  void end_of_call() {
    Lock lock(changing_);
    const std::optional<Refusal> refusal = std::exchange(refused_, std::nullopt);
    lock.unlock();
    if (refusal) warn_of("the settings stay as they were: " + refusal->cause);
  }

  void check(std::span<const Assignment> assignments) const override {
    const Lock lock(changing_);
    checked(assignments);
  }

  void assign(std::span<const Assignment> assignments) override {
    Lock lock(changing_);
    commit(checked(assignments), lock);
  }

  void begin_run() override {
    Lock lock(changing_);
    check_all(given_.effective());
    doubted_.clear();
    commit(given_, lock, true);
  }

  void end_run() override {
    const Lock lock(changing_);
    is_running_ = false;
    trial_ = 0;
  }

  void pass(uint64_t trial) override {
    const std::unique_lock lock(changing_, std::try_to_lock);
    if (lock && trial_ == trial) trial_ = 0;
  }

  bool fail_trial(const char* cause) override {
    Lock lock(changing_);
    if (trial_ == 0) return false;
    commit(proven_, lock, true);
    warn_of(concat("the settings go back to what they were: ", cause));
    return true;
  }

 protected:
  /// Called with no lock held, whenever the settings have been replaced.
  virtual void settings_changed(const Settings& /*before*/) {}

  /// In a run, throws if settings that are right by themselves do not suit what is running.
  virtual void vet(const Settings& /*next*/) const {}

 private:
  using Lock = std::unique_lock<std::mutex>;

  static const auto& table() { return PropertyTable<Settings>::properties(); }

  /// What the user has set.
  struct Given {
    Settings values;
    std::set<size_t> places;  // In the table.

    Given with(std::span<const Assignment> assignments) const {
      Given next = *this;
      for (const auto& [spec, value] : assignments) {
        table().at(spec->param_id - 1).set(next.values, value);
        next.places.insert(spec->param_id - 1);
      }
      return next;
    }

    Settings effective() const {
      Settings all = values;
      if constexpr (requires { values.preset_defaults(); }) {
        all = values.preset_defaults();
        for (const size_t place : places) table()[place].copy(values, all);
      }
      return all;
    }
  };

  struct Refusal {
    Given given;
    std::string cause;
  };

  template <class Use>
  static void for_each_value(const Settings& settings, const Use& use) {
    for (const auto& property : table()) {
      g_auto(GValue) value = G_VALUE_INIT;
      property.get(settings, g_value_init(&value, property.spec->value_type));
      use(property, &value);
    }
  }

  static void check_all(const Settings& settings) {
    for_each_value(settings, [](const auto& property, const GValue* value) {
      check_range(property.spec, value);
    });
    if constexpr (requires { settings.check(); }) settings.check();
  }

  // Empty if there is none.
  std::string fault_in(const Given& given) const try {
    const Settings next = given.effective();
    check_all(next);
    if (is_running_) vet(next);
    return {};
  } catch (const Error& error) {
    return error.what();
  }

  static std::vector<std::string> doubts_of(const Settings& settings) {
    std::vector<std::string> doubts;
    if constexpr (requires { settings.doubts(); }) doubts = settings.doubts();
    for_each_value(settings, [&](const auto& property, const GValue* value) {
      if (property.is_in_nanoseconds)
        doubts.push_back(doubt_nanoseconds(property.spec->name, g_value_get_uint64(value)));
    });
    std::erase(doubts, "");
    return doubts;
  }

  Given checked(std::span<const Assignment> assignments) const {
    Given next = given_.with(assignments);
    std::string cause = fault_in(next);
    // Before the start, values that only disagree with others may still be joined by more.
    if (!cause.empty() && !is_running_) {
      cause = fault_in(Given().with(assignments));
      if (cause == fault_in(Given())) cause.clear();
    }
    require(cause.empty(), cause);
    return next;
  }

  // Releases the lock. `is_proven` settings begin or continue a run with nothing on trial.
  void commit(Given next, Lock& lock, bool is_proven = false) {
    if (is_running_ && trial_ == 0) proven_ = given_;
    is_running_ |= is_proven;
    given_ = std::move(next);
    auto now = std::make_shared<const Settings>(given_.effective());
    std::vector<std::string> doubts = is_running_ ? doubts_of(*now) : std::vector<std::string>();
    std::erase_if(doubts, [&](const std::string& doubt) { return !doubted_.insert(doubt).second; });
    {
      const std::lock_guard swapping(mutex_);
      std::swap(effective_, now);
    }
    trial_ = is_running_ && !is_proven ? ++trials_ : 0;
    lock.unlock();
    for (const std::string& doubt : doubts) warn_of(doubt);
    settings_changed(*now);
  }

  void warn_of(const std::string& text) const {
    const Ref element(GST_IS_PAD(owner_) ? gst_pad_get_parent_element(GST_PAD(owner_))
                                         : GST_ELEMENT(gst_object_ref(owner_)));
    if (element) warn(element.get(), text);
  }

  GstObject* owner_ = nullptr;

  mutable std::mutex changing_;  // Its own, because a check may read a file.
  Given given_;
  Given proven_;
  std::optional<Refusal> refused_;
  std::set<std::string> doubted_;
  uint64_t trials_ = 0;
  bool is_running_ = false;

  mutable std::mutex mutex_;
  std::shared_ptr<const Settings> effective_ = std::make_shared<const Settings>();
};

/// Gives a GObject class the properties of the Configured T that `Of` finds in each instance.
template <class T, T& (*Of)(gpointer)>
void expose_properties(GObjectClass* klass) {
  klass->set_property = [](GObject* object, guint id, const GValue* value,
                           GParamSpec* /*spec*/) noexcept { Of(object).set_property(id, value); };
  klass->get_property = [](GObject* object, guint id, GValue* value,
                           GParamSpec* /*spec*/) noexcept { Of(object).get_property(id, value); };
  static const auto inherited = klass->dispatch_properties_changed;
  klass->dispatch_properties_changed = [](GObject* object, guint count,
                                          GParamSpec** specs) noexcept {
    // The name and the like are set while the object is still being made.
    if (Settable::of(object) != nullptr) Of(object).end_of_call();
    inherited(object, count, specs);
  };
  guint id = 0;
  for (const auto& property : PropertyTable<typename T::Settings>::properties()) {
    g_object_class_install_property(klass, ++id, property.spec);
  }
}

/// What is worked out from the settings, such as parsed lists, kept until they change.
template <class Settings, class Value>
class Derived {
 public:
  /// Returns whether the value had to be made again.
  template <class Make>
  bool update(std::shared_ptr<const Settings> settings, const Make& make) {
    if (settings == settings_) return false;
    value_ = make(*settings);
    settings_ = std::move(settings);
    return true;
  }

  const Settings& settings() const { return *settings_; }
  const Value& value() const { return value_; }

 private:
  std::shared_ptr<const Settings> settings_;
  Value value_{};
};

}  // namespace cudatensor::gst
