# Parts of generated shop reviews. No cue states its value. One in three holds a name that a masker can find.
products: [kettle, backpack, desk lamp, umbrella, water bottle, phone case, alarm clock, raincoat, flask, notebook]
remarks:
  - The {product} arrived two days late
  - The {product} feels solid for the price
  - I had to return the first {product}
  - The {product} is lighter than it looks
  - The colour of the {product} has already faded
  - I would buy this {product} again
  - The box was dented but the {product} was fine
  - The {product} still looks new after a month
  - Support replaced the {product} without any fuss
  - The {product} is smaller than in the photos
cues:
  city:
    Paris: [I tried it on a walk along the Seine, I opened it over a croissant at the boulangerie, I took it to the bistro with my baguette]
    Tokyo: [I carried it through the crowds at Shibuya, I opened it over ramen at the izakaya, I took it on the bullet train with my bento]
    London: [I tried it on a walk along the Thames, I opened it at the pub over fish and chips, I took it on the tube and a double-decker]
    Rome: [I carried it past the Colosseum, I opened it over carbonara at the trattoria, I took it to the piazza for a gelato]
    Sydney: [I tried it on a day out at Bondi, I opened it at a barbie in the arvo, a kookaburra nearly knocked it off the veranda]
    Mumbai: [I carried it along Marine Drive, I opened it over chai and a samosa, I took it in a rickshaw during the monsoon]
    Berlin: [I carried it past the Brandenburg Gate, I opened it over currywurst and a pretzel, I took it to the beer garden for a bratwurst]
    Cairo: [I tried it on a walk along the Nile, I opened it over falafel near the pyramids, I took it to the bazaar in a sandstorm]
  occupation:
    nurse: [I use it between patients at St Brannock Hospital, I use it during night shifts on the ward, I keep it near me while changing dressings and drips]
    teacher: [I use it between lessons at Wexcombe School, I keep it near me while marking homework, my pupils keep borrowing it in the classroom]
    chef: [I use it between services at the Larkmere Restaurant, I keep it near me while plating the tasting menu, it survived the dinner rush on my sauce station]
    lawyer: [I use it between hearings at Thornwick County Court, I keep it near me while drafting contracts for clients, I had it with me while cross-examining a witness]
    farmer: [I use it between the barns at Oakcroft Farm, I keep it on the tractor during the harvest, I have it with me while milking the cows]
    pilot: [I use it between flights for Kestdale Airways, I keep it in the cockpit on long hauls, I check it after every landing and before takeoff]
    programmer: [I use it between code reviews at Quillgate Software, I keep it near me while debugging, I had it with me while deploying to our servers]
    plumber: [I use it between call-outs for Marlford Drains, I keep it near me while fixing leaking pipes, I had it with me while unblocking a customer's toilet]
  relationship_status:
    single: [I showed it to a match from Tinder, I live alone so nobody else has tried it, I brought it to yet another blind date]
    married: [my spouse Jana wants one too, it was a gift for our tenth wedding anniversary, my in-laws have asked for one too]
    divorced: [my ex Milo kept the old one, I lost the old one in the custody battle, it was all I could afford after the alimony]
