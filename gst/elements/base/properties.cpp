#include "gst/elements/base/properties.hpp"

#include <algorithm>

namespace cudatensor::gst {
namespace {

template <class Spec>
Spec* make_unenforced(GType parent, const char* name, const char* blurb, GParamFlags flags) {
  const GClassInitFunc init_class = [](gpointer klass, gpointer /*data*/) {
    auto* spec = static_cast<GParamSpecClass*>(klass);
    spec->value_validate = [](GParamSpec*, GValue*) -> gboolean { return FALSE; };
    spec->value_is_valid = [](GParamSpec*, const GValue*) -> gboolean { return TRUE; };
  };
  static const GType type = g_type_register_static_simple(
      parent, g_intern_string(concat("GstCudaTensor", g_type_name(parent)).c_str()),
      sizeof(GParamSpecClass), init_class, sizeof(Spec), nullptr, GTypeFlags{});
  return static_cast<Spec*>(g_param_spec_internal(type, name, name, blurb, flags));
}

template <class T>
void check_within(const char* name, T value, T least, T most, T unbounded) {
  if (value >= least && value <= most) return;
  require(most != unbounded, name, " is ", value, "; it must be ", least, " or more");
  throw InvalidArgument(
      concat(name, " is ", value, "; it must be from ", least, " to the limit of ", most));
}

}  // namespace

GParamSpec* number_spec(const char* name, const char* blurb, int initial, GParamFlags flags) {
  auto* spec = make_unenforced<GParamSpecInt>(G_TYPE_PARAM_INT, name, blurb, flags);
  spec->default_value = initial;
  set_range(&spec->parent_instance, -HUGE_VAL, HUGE_VAL);
  return &spec->parent_instance;
}

GParamSpec* number_spec(const char* name, const char* blurb, double initial, GParamFlags flags) {
  auto* spec = make_unenforced<GParamSpecDouble>(G_TYPE_PARAM_DOUBLE, name, blurb, flags);
  spec->default_value = initial;
  set_range(&spec->parent_instance, -HUGE_VAL, HUGE_VAL);
  return &spec->parent_instance;
}

void set_range(GParamSpec* spec, double least, double most) {
  if (G_IS_PARAM_SPEC_INT(spec)) {
    G_PARAM_SPEC_INT(spec)->minimum = static_cast<int>(std::max<double>(least, G_MININT));
    G_PARAM_SPEC_INT(spec)->maximum = static_cast<int>(std::min<double>(most, G_MAXINT));
  } else {
    G_PARAM_SPEC_DOUBLE(spec)->minimum = least;
    G_PARAM_SPEC_DOUBLE(spec)->maximum = most;
  }
}

void check_range(const GParamSpec* spec, const GValue* value) {
  if (G_IS_PARAM_SPEC_INT(spec)) {
    const GParamSpecInt& range = *G_PARAM_SPEC_INT(spec);
    check_within(spec->name, g_value_get_int(value), range.minimum, range.maximum, G_MAXINT);
  } else if (G_IS_PARAM_SPEC_DOUBLE(spec) && G_PARAM_SPEC_DOUBLE(spec)->minimum > -HUGE_VAL) {
    const GParamSpecDouble& range = *G_PARAM_SPEC_DOUBLE(spec);
    check_within(spec->name, g_value_get_double(value), range.minimum, range.maximum, HUGE_VAL);
  }
}

std::string doubt_nanoseconds(const char* name, uint64_t value) {
  if (value == 0 || value >= 100 * GST_USECOND) return {};
  const bool is_few = value < 1000;
  return concat(name, '=', value, " is in nanoseconds; for ", value, is_few ? " s" : " ms",
                ", give ", value * (is_few ? GST_SECOND : GST_MSECOND));
}

}  // namespace cudatensor::gst
