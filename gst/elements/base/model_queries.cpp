#include "gst/elements/base/model_queries.hpp"

#include "gst/elements/base/own_query.hpp"

namespace cudatensor::gst {
namespace {

constexpr const char* kDemands = "cudatensor-demands";
constexpr const char* kForecast = "cudatensor-forecast";

}  // namespace

Demands query_demands(GstPad* pad) { return ask_peer<Demands>(pad, kDemands); }
Demands* demands_in(GstQuery* query) { return answer_in<Demands>(query, kDemands); }

Forecast query_forecast(GstPad* pad) { return ask_peer<Forecast>(pad, kForecast); }
Forecast* forecast_in(GstQuery* query) { return answer_in<Forecast>(query, kForecast); }

}  // namespace cudatensor::gst
